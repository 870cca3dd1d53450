package turn

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// minSecret is the length below which a value is too common in ordinary text to look for.
const minSecret = 6

// credentials finds the secret part of a value that is a whole file or URL: a netrc, an npmrc, a git URL, a key.
var credentials = regexp.MustCompile(`(?im)(?:password|token|secret|_auth|bearer|basic)"?[ \t:=]+"?([^\s"]{8,})|://[^\s/@:]*:([^\s/@]+)@|://([^\s/@:]{16,})@|^([\w+/=-]{40,})\r?$`)

// Mask overwrites secrets with asterisks, one for each byte, so that a binary file keeps its layout.
type Mask struct{ needles [][]byte }

// NewMask looks for each secret and each credential within it: as it is, URL-encoded, and in base64.
func NewMask(secrets ...domain.Secret) Mask {
	var values, forms []string
	for _, secret := range secrets {
		values = append(values, strings.TrimSpace(secret.Reveal()))
		for _, match := range credentials.FindAllStringSubmatch(secret.Reveal(), -1) {
			values = append(values, match[1:]...)
		}
	}
	for _, value := range values {
		if len(value) < minSecret {
			continue
		}
		forms = append(forms, value, url.QueryEscape(value))
		// Inside a longer text, such as "user:password", a value can start at any of three offsets in a group.
		for skip := range 3 {
			if whole := value[skip:]; len(whole) >= minSecret {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
			}
		}
	}
	// The longest go first, or masking a part would hide the whole from view.
	slices.Sort(forms)
	forms = slices.Compact(forms)
	slices.SortStableFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var m Mask
	for _, form := range forms {
		m.needles = append(m.needles, []byte(form))
	}
	return m
}

// Empty reports whether there is nothing to look for.
func (m Mask) Empty() bool { return len(m.needles) == 0 }

// Apply masks data in place, and reports whether it held a secret.
func (m Mask) Apply(data []byte) (found bool) {
	for _, needle := range m.needles {
		for rest := data; ; found = true {
			i := bytes.Index(rest, needle)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], bytes.Repeat([]byte("*"), len(needle))):]
		}
	}
	return found
}

// Text masks a string.
func (m Mask) Text(s string) string {
	data := []byte(s)
	m.Apply(data)
	return string(data)
}

// Writer masks a stream. It holds back only what may be the start of a secret, until Close.
func (m Mask) Writer(w io.Writer) *MaskWriter { return &MaskWriter{mask: m, w: w} }

// MaskWriter is a masked stream.
type MaskWriter struct {
	Found bool // whether it has met a secret
	mask  Mask
	w     io.Writer
	held  []byte
}

func (mw *MaskWriter) Write(p []byte) (int, error) {
	data := append(mw.held, p...)
	mw.Found = mw.mask.Apply(data) || mw.Found
	cut := len(data)
	for _, needle := range mw.mask.needles {
		for i := max(0, len(data)-len(needle)+1); i < cut; i++ {
			if bytes.HasPrefix(needle, data[i:]) {
				cut = i
			}
		}
	}
	_, err := mw.w.Write(data[:cut])
	mw.held = append(data[:0], data[cut:]...)
	return len(p), err
}

// Close writes what was held back.
func (mw *MaskWriter) Close() error {
	_, err := mw.w.Write(mw.held)
	mw.held = nil
	return err
}
