package domain

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Money counts billionths of a US dollar, so that one cached token has an exact price.
// In JSON it is a decimal number of dollars.
type Money int64

// Units of Money.
const (
	Cent   Money = 10_000_000
	Dollar Money = 100 * Cent
)

// ParseMoney reads a decimal number of dollars, dropping what is below Money's unit.
func ParseMoney(s string) (Money, error) {
	f, _, err := big.ParseFloat(s, 10, 128, big.AwayFromZero)
	if err != nil || f.IsInf() || new(big.Float).Abs(f).Cmp(big.NewFloat(1e9)) > 0 {
		return 0, fmt.Errorf("%q is not an amount of dollars: write a number such as 12.50", s)
	}
	n, _ := f.Mul(f, big.NewFloat(float64(Dollar))).Int64()
	return Money(n), nil
}

// Decimal is the exact number of dollars, without trailing zeros.
func (m Money) Decimal() string {
	if m < 0 {
		return "-" + (-m).Decimal()
	}
	fraction := strings.TrimRight(fmt.Sprintf(".%09d", int64(m%Dollar)), ".0")
	return strconv.FormatInt(int64(m/Dollar), 10) + fraction
}

// Dollars is m as a float, for gauges and plots.
func (m Money) Dollars() float64 { return float64(m) / float64(Dollar) }

// String shows cents, and four decimals for an amount that would otherwise read as nothing.
func (m Money) String() string {
	if m > 0 && m < Cent {
		return fmt.Sprintf("$%.4f", max(m, Cent/100).Dollars())
	}
	return fmt.Sprintf("$%.2f", m.Dollars())
}

// MarshalJSON writes dollars.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.Decimal()), nil }

// UnmarshalJSON reads dollars.
func (m *Money) UnmarshalJSON(b []byte) (err error) {
	*m, err = ParseMoney(string(b))
	return err
}

// Day is a UTC date, "2006-01-02": the period of the daily caps.
type Day string

// DayOf is the day on which t falls.
func DayOf(t time.Time) Day { return Day(t.UTC().Format(time.DateOnly)) }

// NextDay is the moment at which the daily caps start afresh.
func NextDay(t time.Time) time.Time { return t.UTC().Truncate(24 * time.Hour).Add(24 * time.Hour) }
