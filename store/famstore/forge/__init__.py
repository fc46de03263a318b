"""GitHub, and Gitea or Forgejo: issues in, one pull request out, and what people say of that back."""
