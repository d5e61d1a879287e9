package auth

import (
	"crypto/ecdsa"
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Issuer signs every token, and is the audience of one that is meant for the apiservers.
const Issuer = "https://kubernetes.default.svc.cluster.local"

// Token is what a ServiceAccount token says. It is good only while the objects that it
// names exist, which is the apiserver's to check.
type Token struct {
	jwt.RegisteredClaims
	Binding `json:"kubernetes.io"`
}

// Binding names a token's account, and what else it lives and dies with.
type Binding struct {
	Namespace string `json:"namespace"`
	Account   Ref    `json:"serviceaccount"`
	Pod       *Ref   `json:"pod,omitempty"`
	Secret    *Ref   `json:"secret,omitempty"`
}

// Ref is one object, and no later one of the same name.
type Ref struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// User returns whom the token's bearer acts as.
func (b Binding) User() *User {
	user := AccountUser(api.Key{Namespace: b.Namespace, Name: b.Account.Name})
	user.UID = string(b.Account.UID)
	if b.Pod != nil {
		user.Extra = map[string][]string{
			"authentication.kubernetes.io/pod-name": {b.Pod.Name}, "authentication.kubernetes.io/pod-uid": {string(b.Pod.UID)},
		}
	}
	return user
}

// Sign returns a token that is good for the audiences from now until it expires.
func Sign(key *ecdsa.PrivateKey, binding Binding, audiences []string, now, expires time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodES256, Token{
		Binding: binding,
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer: Issuer, Subject: binding.User().Name, Audience: audiences,
			IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(expires),
		},
	}).SignedString(key)
}

// Verify checks a token's signature and expiry, and returns it with those of the
// audiences that it is meant for.
func Verify(key *ecdsa.PublicKey, text string, audiences []string, now time.Time) (*Token, error) {
	token := &Token{}
	_, err := jwt.ParseWithClaims(text, token, func(*jwt.Token) (any, error) { return key, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodES256.Name}), jwt.WithIssuer(Issuer),
		jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil {
		return nil, err
	}
	token.Audience = slices.DeleteFunc(token.Audience, func(audience string) bool { return !slices.Contains(audiences, audience) })
	if len(token.Audience) == 0 {
		return nil, errors.New("the token is meant for another audience")
	}
	return token, nil
}
