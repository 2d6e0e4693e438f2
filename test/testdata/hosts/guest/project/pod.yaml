apiVersion: apps/v1
kind: Deployment
metadata: {name: limited, namespace: default}
spec:
  selector: {matchLabels: {app: limited}}
  template:
    metadata: {labels: {app: limited}}
    spec:
      containers:
        - name: main
          image: example.com/shell:1
          command: [sleep, "3600"]
          resources:
            limits: {memory: 64Mi, cpu: 500m}
