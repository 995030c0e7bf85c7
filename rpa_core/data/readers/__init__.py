"""Readers of users' own cards, characters and chats."""
