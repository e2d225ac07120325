"""Results + an error or an environment -> what to do."""
