package main

import (
	"errors"
	"strconv"
)

// rateScale is the value of --rate-scale.
type rateScale float64

func (s *rateScale) String() string { return strconv.FormatFloat(float64(*s), 'f', -1, 64) }

func (s *rateScale) Type() string { return "float" }

func (s *rateScale) Set(text string) error {
	scale, err := strconv.ParseFloat(text, 64)
	if within := scale >= 0.01 && scale <= 1e6; err != nil || !within {
		return errors.New("give a number from 0.01 to 1000000, such as 0.5 for half of AWS's rates")
	}
	*s = rateScale(scale)
	return nil
}
