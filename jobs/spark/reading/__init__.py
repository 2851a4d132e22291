"""From a user's files to rows in our columns."""
