"""What each key does. A flow asks through dialogs, and calls the store off the UI thread."""
