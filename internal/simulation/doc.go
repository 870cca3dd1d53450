// Package simulation holds only tests. They run the real controller, database, gateway, ranker and
// forge client on a fake clock, against the two stand-ins, and kill it wherever a seed says.
//
// Only the engine and git are modelled. docs/simulation.md says how to run it and read a failure.
package simulation
