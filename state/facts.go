package state

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Fact is a single stored value.
type Fact[T any] string

// Get reads the fact, or its zero value.
func (f Fact[T]) Get(r Reader) (T, error) {
	d, err := orZero(one[doc[T]](r, `SELECT doc FROM facts WHERE name = ?`, string(f)))
	return d.v, err
}

// Set stores the fact.
func (f Fact[T]) Set(tx *Tx, v T) error {
	return tx.exec(`INSERT OR REPLACE INTO facts VALUES (?, ?)`, string(f), asDoc(v))
}

// The facts.
const (
	// ConfigFact is the last good profile. Its Profile is nil until there has been one.
	ConfigFact Fact[domain.Config] = "config"
	// ConfigTroubleFact is what is wrong with the config repo now.
	ConfigTroubleFact Fact[ConfigTrouble] = "config-trouble"
	// BudgetSpentFact is the last day on which daily_usd stopped the loop.
	BudgetSpentFact Fact[domain.Day] = "budget-spent"

	identityFact Fact[Identity] = "identity"
)

// ConfigTrouble is why the newest revision is not in force, or its manifests not committed.
type ConfigTrouble struct {
	Rejected domain.Revision `json:"rejected,omitempty"` // empty when the repo could not be read at all
	Error    string          `json:"error,omitempty"`
	Render   string          `json:"render_error,omitempty"`
}

// Identity tells this database from every other.
type Identity struct {
	Suffix string `json:"suffix"` // of its turns' names
	Key    []byte `json:"key"`    // signs its turns' tokens
}

// Identity reads the database's identity.
func (r Reader) Identity() (Identity, error) { return identityFact.Get(r) }

// Token derives a turn's token, so that none is stored and each outlasts a restart.
func (id Identity) Token(turn domain.TurnName) domain.Secret {
	mac := hmac.New(sha256.New, id.Key)
	mac.Write([]byte(turn))
	return domain.Secret(string(turn) + "." + hex.EncodeToString(mac.Sum(nil)))
}

// Bearer returns the turn that a token was made for.
func (id Identity) Bearer(token domain.Secret) (domain.TurnName, bool) {
	name, _, _ := strings.Cut(token.Reveal(), ".")
	turn := domain.TurnName(name)
	return turn, hmac.Equal([]byte(token), []byte(id.Token(turn)))
}
