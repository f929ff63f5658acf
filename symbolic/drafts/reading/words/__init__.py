"""What the words of a draft say: cues, descriptions of names, and hints on notation."""
