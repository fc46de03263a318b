"""A throw-away repo and fam, a night's work in it, and scripted agents who go on working."""
