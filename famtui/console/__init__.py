"""The Textual app. A thread reads the fam and builds what is shown; widgets only draw it."""
