package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"pgregory.net/rapid"

	"github.com/skiff-k8s/skiff/internal/api"
)

// A rule allows an action exactly if the library says that it covers the rule which
// grants that action alone. Otherwise the escalation check would guard other rights
// than those enforced.
func TestRulesAllowWhatTheyCover(t *testing.T) {
	some := func(t *rapid.T, least int, from ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(from), least, 2).Draw(t, "some")
	}
	rapid.Check(t, func(t *rapid.T) {
		given := rbacv1.PolicyRule{
			Verbs: some(t, 1, "get", "list", "*"), APIGroups: some(t, 1, "", "apps", "*"),
			Resources: some(t, 1, "pods", "pods/log", "*/log", "secrets", "*"), ResourceNames: some(t, 0, "a", "b"),
		}
		action := Action{
			Verb: some(t, 1, "get", "list")[0], Group: some(t, 1, "", "apps")[0], Resource: some(t, 1, "pods", "secrets")[0],
			Subresource: some(t, 1, "", "log", "exec")[0], Key: api.Key{Name: some(t, 1, "", "a", "c")[0]},
		}
		alone := rule(action.Verb, action.Group, action.resourcePath())
		alone.ResourceNames = strings.Fields(action.Name)
		want, _ := validation.Covers([]rbacv1.PolicyRule{given}, []rbacv1.PolicyRule{alone})
		if got := action.AllowedBy([]rbacv1.PolicyRule{given}); got != want {
			t.Fatalf("%+v by %+v: got %t", action, given, got)
		}
	})
}

func TestBindingsReachOnlyTheirScope(t *testing.T) {
	readPods, here := []rbacv1.PolicyRule{rule("get", "", "pods")}, metav1.ObjectMeta{Namespace: "here", Name: "r"}
	policy := NewPolicy(slices.Values([]api.Object{
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Rules: readPods},
		&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: "there", Name: "r"}, Rules: readPods},
		&rbacv1.RoleBinding{ObjectMeta: here, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "r"}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "bot"}}},
		&rbacv1.RoleBinding{ObjectMeta: here, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "r"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "dangling"}}},
		&rbacv1.ClusterRoleBinding{RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "r"}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "ops"}}},
	}))
	for _, c := range []struct {
		user    *User
		allowed []string
	}{
		{AccountUser(api.Key{Namespace: "here", Name: "bot"}), []string{"here"}},
		{AccountUser(api.Key{Namespace: "there", Name: "bot"}), nil},
		{&User{Name: "dangling"}, nil},
		{&User{Name: "ops"}, nil},
		{&User{Name: "member", Groups: []string{"ops"}}, []string{"", "here", "there"}},
	} {
		for _, namespace := range []string{"", "here", "there"} {
			got := Action{Verb: "get", Resource: "pods"}.AllowedBy(policy.Rules(c.user, namespace))
			if got != slices.Contains(c.allowed, namespace) {
				t.Errorf("%s in %q: allowed is %t", c.user.Name, namespace, got)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	newKey := func() *ecdsa.PrivateKey { key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader); return key }
	key, now := newKey(), time.Unix(1_800_000_000, 0)
	binding := Binding{Namespace: "ns", Account: Ref{Name: "bot", UID: "1"}}
	signed, err := Sign(key, binding, []string{Issuer, "vault"}, now, now.Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	token, err := Verify(&key.PublicKey, signed, []string{"vault", "other"}, now)
	if err != nil || token.User().Name != "system:serviceaccount:ns:bot" || !slices.Equal(token.Audience, jwt.ClaimStrings{"vault"}) {
		t.Fatalf("got %+v, %v", token, err)
	}
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, token).SignedString(jwt.UnsafeAllowNoneSignatureType)
	for name, c := range map[string]struct {
		key            *ecdsa.PrivateKey
		text, audience string
		at             time.Time
	}{
		"expired":          {key, signed, Issuer, now.Add(time.Hour)},
		"another audience": {key, signed, "other", now},
		"another cluster":  {newKey(), signed, Issuer, now},
		"unsigned":         {key, unsigned, "vault", now},
	} {
		if _, err := Verify(&c.key.PublicKey, c.text, []string{c.audience}, c.at); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
