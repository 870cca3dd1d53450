package domain_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func TestParseKey(t *testing.T) {
	want := domain.Key{Repo: "acme/widgets", Number: 7}
	for _, s := range []string{"acme/widgets#7", " Acme/Widgets#7", "7", "#7", "https://github.com/Acme/widgets/issues/7#issuecomment-1"} {
		got, err := domain.ParseKey(s, "acme/widgets")
		require.NoError(t, err, s)
		require.Equal(t, want, got, s)
	}
	for _, s := range []string{"", "7", "acme#7", "acme/..#7", "acme/widgets#0", "acme/widgets", "https://github.com/acme/widgets/pull/7"} {
		_, err := domain.ParseKey(s, "a/b", "c/d")
		require.Error(t, err, s)
	}
	_, err := domain.ParseKey("7")
	require.ErrorContains(t, err, "no profile is in force")
}

func TestMoneyIsExactInJSON(t *testing.T) {
	for text, want := range map[string]domain.Money{"0": 0, "50": 50 * domain.Dollar, "0.29": 29 * domain.Cent, "10.1": 1010 * domain.Cent, "0.000000001": 1} {
		var m domain.Money
		require.NoError(t, json.Unmarshal([]byte(text), &m))
		require.Equal(t, want, m)
		require.Equal(t, text, m.Decimal())
	}
	_, err := domain.ParseMoney("1e30")
	require.Error(t, err)
}

func TestPrice(t *testing.T) {
	var p domain.Profile
	haiku := domain.Model{Provider: domain.Vertex, Model: "claude-haiku-5-5", Region: "global"}
	price, _ := p.Price(haiku)
	require.Equal(t, "0.0105", price.Cost(domain.Usage{Input: 100_000, Output: 1000}).Decimal())
	require.Equal(t, "0.05250005", price.Cost(domain.Usage{Input: 100_000, CacheRead: 1, Output: 1000}).Decimal())
	require.Greater(t, price.Cost(domain.Usage{Output: math.MaxInt64}), 1000*domain.Dollar)

	haiku.Region = "us-east5"
	price, _ = p.Price(haiku)
	require.Equal(t, "0.01155", price.Cost(domain.Usage{Input: 100_000, Output: 1000}).Decimal())

	_, known := p.Price(domain.Model{Model: "mystery"})
	require.False(t, known)
}

func TestSecretStaysHidden(t *testing.T) {
	v := struct{ Token domain.Secret }{"hunter2"}
	encoded, err := json.Marshal(v)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %s", v, v, v, encoded), "hunter2")
}
