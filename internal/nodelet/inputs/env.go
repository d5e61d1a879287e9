package inputs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Env is a container's environment.
type Env map[string]string

// EnvIsLocal reports whether a container's environment needs no ConfigMap or Secret.
func EnvIsLocal(container *corev1.Container) bool {
	return len(container.EnvFrom) == 0 && !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool {
		return v.ValueFrom != nil && (v.ValueFrom.ConfigMapKeyRef != nil || v.ValueFrom.SecretKeyRef != nil)
	})
}

// Env returns base, overlaid by the container's envFrom and then by its env.
func (r *Reader) Env(ctx context.Context, facts Facts, container *corev1.Container, base Env) (Env, error) {
	env := Env{}
	maps.Copy(env, base)
	for _, from := range container.EnvFrom {
		var values map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			values, err = r.configMapText(ctx, ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			values, err = r.secretText(ctx, ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			env[from.Prefix+key] = value
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = env.Expand(variable.Value)
		} else if value, found, err := r.valueFrom(ctx, facts, container, variable.ValueFrom); err != nil {
			return nil, err
		} else if found {
			env[variable.Name] = value
		}
	}
	return env, nil
}

func (r *Reader) valueFrom(ctx context.Context, facts Facts, container *corev1.Container, from *corev1.EnvVarSource) (string, bool, error) {
	pick := func(values map[string]string, err error, kind, name, key string, optional *bool) (string, bool, error) {
		value, found := values[key]
		if err == nil && !found && !ptr.Deref(optional, false) {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, r.namespace, name)
		}
		return value, found, err
	}
	switch {
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		values, err := r.configMapText(ctx, ref.Name, ref.Optional)
		return pick(values, err, "ConfigMap", ref.Name, ref.Key, ref.Optional)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		values, err := r.secretText(ctx, ref.Name, ref.Optional)
		return pick(values, err, "Secret", ref.Name, ref.Key, ref.Optional)
	case from.FieldRef != nil:
		value, err := facts.field(from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		value, err := facts.resource(container, from.ResourceFieldRef)
		return value, true, err
	}
	return "", false, errors.New("valueFrom names no source that skiff supports")
}

func (r *Reader) configMapText(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	configMap, err := r.configMap(ctx, name)
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return configMap.Data, nil
}

func (r *Reader) secretText(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	secret, err := r.Secret(ctx, name)
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	text := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		text[key] = string(value)
	}
	return text, nil
}

func unlessOptional(err error, optional *bool) error {
	if errors.As(err, new(missingError)) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

// Expand replaces each $(NAME) that env knows, and each $$ by $. The rest stays as it is.
func (env Env) Expand(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		name, rest, closed := strings.Cut(after, ")")
		if name, opened := strings.CutPrefix(name, "("); opened && closed {
			value, known := env[name]
			if !known {
				value = "$(" + name + ")"
			}
			out.WriteString(value)
			text = rest
		} else {
			out.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
		}
	}
}

// ExpandAll expands each word of a command line.
func (env Env) ExpandAll(words []string) []string {
	var expanded []string
	for _, word := range words {
		expanded = append(expanded, env.Expand(word))
	}
	return expanded
}
