"""Defining, loading, resolving and calling components.

A *component* is a decorated function that fills one role, such as the criterion. A *plugin* is a
module that defines components. `ComponentSpec` describes a component, the registry finds a spec by
name, and `resolve` binds parameters to one spec per role, which gives `Components`.
"""
