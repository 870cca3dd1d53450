package fakemodel

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"sync"
)

// The made-up Google account.
const (
	GoogleToken   = "ya29.made-up-token-of-the-stand-in"
	GoogleProject = "stand-in-project"
)

const tokenPath = "/token"

var accountKey = sync.OnceValue(func() string {
	key, err := rsa.GenerateKey(rand.Reader, 1024) // it guards nothing, and a longer one is slow to make
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

// GoogleCredentials is a service account's key file whose tokens come from the stand-in at baseURL.
func GoogleCredentials(baseURL string) []byte {
	return fmt.Appendf(nil, `{"type":"service_account","project_id":%q,"client_email":"crucible@example.com","private_key_id":"1","private_key":%s,"token_uri":%s}`,
		GoogleProject, quote(accountKey()), quote(baseURL+tokenPath))
}

func mintToken(body []byte) response {
	form, _ := url.ParseQuery(string(body))
	if form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" || form.Get("assertion") == "" {
		return failure(Request{}, Reply{Status: http.StatusBadRequest, ErrorBody: `{"error":"invalid_grant"}`})
	}
	return plain(fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, GoogleToken))
}
