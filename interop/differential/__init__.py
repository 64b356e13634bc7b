"""Random sequences, played on two brokers whose frames are compared."""
