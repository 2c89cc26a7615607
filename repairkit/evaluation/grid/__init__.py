"""From the arguments of an Evaluator to rows and jobs."""
