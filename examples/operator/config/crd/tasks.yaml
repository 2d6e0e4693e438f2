apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tasks.example.com
spec:
  group: example.com
  names: {kind: Task, listKind: TaskList, plural: tasks, singular: task}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Greeting, type: string, jsonPath: .status.greeting}
        - {name: Output, type: string, jsonPath: .status.output}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                # The Job has the same name, which must fit in a label.
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                input: {type: string}
                managedBy: {type: string}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Running, Succeeded, Failed]}
                greeting: {type: string}
                output: {type: string}
