"""What each view lists, and what it says about a row. All of it runs off the UI thread."""
