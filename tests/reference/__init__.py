"""Slow, obvious float64 versions of the policies, written from their definitions.

Nothing here imports jaxbandits. `play` says what a reference policy must provide.
"""
