"""What each key does. An action talks to a `Ui`, and imports no Textual."""
