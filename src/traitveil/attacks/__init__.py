"""Features and learners that guess a trait, behind one small protocol."""
