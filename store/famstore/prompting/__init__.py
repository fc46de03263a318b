"""What an agent is told: `prime`, the news on each prompt, its role, and its saved context."""
