version: 1
name: download

images:
  search:
    dockerfile: {file: Dockerfile}

suites:
  unused:
    images: [search]
    command: {run: ["false"]}
