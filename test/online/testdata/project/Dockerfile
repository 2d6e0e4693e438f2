FROM debian:13-slim
RUN echo hello >/greeting
