# All of this project's published images are Docker Hub's, as a registry mirror serves no others.
version: 1
name: greeter

clusters:
  main:
    workers: 0

images:
  greeter:
    dockerfile: {file: Dockerfile}
    replaces: [example.com/greeter]

components:
  greeter:
    images: [greeter]
    kustomize:
      resources: [deployment.yaml]

suites:
  greeting:
    components: [greeter]
    command:
      run: [sh, -c, "kubectl logs deployment/greeter --container reader | grep -x hello"]
