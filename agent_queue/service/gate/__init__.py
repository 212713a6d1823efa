"""This package reads a change from git, for the gate to judge before it lands."""
