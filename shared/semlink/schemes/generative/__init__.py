"""`generative`: a picture that looks right at a very low bandwidth ratio, with detail that rx invents."""
