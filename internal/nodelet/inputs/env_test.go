package inputs

import "testing"

func TestExpand(t *testing.T) {
	env := Env{"A": "1", "LOOP": "$(A)"}
	for text, want := range map[string]string{
		"$(A)$(A)": "11", "$(B)": "$(B)", "$$(A)": "$(A)", "$$$(A)": "$1", "$A": "$A", "$(A": "$(A", "a$": "a$", "$(LOOP)": "$(A)", "$x $(A)": "$x 1",
	} {
		if got := env.Expand(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
