"""Single sign-on with an OpenID Connect provider."""
