"""Takes a tool call as it was meant, where that is plain. What is not plain is left for its check to refuse.

It runs between the decoded reply and everything else, so hooks, approvals and the log see one call.
"""
