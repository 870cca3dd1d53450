package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"
)

// Digest is a SHA-256 in hex.
type Digest string

// DigestOf hashes data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Short is the first twelve digits.
func (d Digest) Short() string { return string(d[:min(len(d), 12)]) }

// Commit is a git commit's full object name.
type Commit string

// Short is the first seven digits.
func (c Commit) Short() string { return string(c[:min(len(c), 7)]) }

// Branch is a git branch's name, without refs/heads/.
type Branch string

// Secret is a credential. It prints, logs and encodes as a placeholder; only Reveal gives it up.
type Secret string

const redacted = "[secret]"

// Reveal returns the credential itself.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return redacted }

// GoString hides the value from %#v.
func (Secret) GoString() string { return redacted }

// LogValue hides the value from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText hides the value from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// EnvName is the name of an environment variable.
type EnvName string

// Env looks a variable up. Only main reads the process's own, so tests and the demo can bring theirs.
type Env func(name string) string

// Secret reads the credential in the variable that a profile names.
func (e Env) Secret(name EnvName) Secret { return Secret(e(string(name))) }

// Duration is a time.Duration written as in Go: "30s", "5m".
type Duration time.Duration

// Std converts d.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalText writes "1m30s".
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads "1m30s".
func (d *Duration) UnmarshalText(b []byte) error {
	parsed, err := time.ParseDuration(string(b))
	*d = Duration(parsed)
	return err
}
