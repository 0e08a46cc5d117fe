"""Searching, splitting and copying text that lies in one buffer of bytes."""
