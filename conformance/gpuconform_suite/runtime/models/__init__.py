"""Random sequences of calls, each against a model of what the driver must then hold."""
