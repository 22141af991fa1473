"""The interactive front ends."""
