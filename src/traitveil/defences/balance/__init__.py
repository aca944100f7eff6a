"""`balance`: hide entries until a panel of probes finds the classes alike. docs/balance.md explains the method."""
