"""Versions that rest on unmerged code, kept beside a memory's current version until that code is merged.

Only a checkout can look at the code. A result therefore lists the branch versions of its memories, and a client that
finds one true in its checkout asks again with that version's id in `holding`.
"""
