"""The attackers of Reynolds's thesis: a view of the data, perhaps a sampler, and a tuned learner; and their stacks."""
