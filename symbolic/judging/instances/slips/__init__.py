"""The search for steps that fail on an instance such as their author has in mind."""
