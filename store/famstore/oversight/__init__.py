"""The operator's side: files become a snapshot, a snapshot becomes findings, and actions fix them."""
