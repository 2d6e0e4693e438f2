FROM mambaorg/micromamba:2.3.3-debian12-slim
RUN micromamba search --override-channels --channel conda-forge jax
