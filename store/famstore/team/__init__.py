"""The agents as a team: founding the fam, their worktrees, and what each is working on."""
