apiVersion: apps/v1
kind: Deployment
metadata: {name: greeter, namespace: default}
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      terminationGracePeriodSeconds: 0
      initContainers:
        - name: writer
          image: example.com/greeter
          command: [cp, /greeting, /shared]
          volumeMounts: [{name: shared, mountPath: /shared}]
      containers:
        # A private image, which no node could pull: the nodes have neither the login nor the mirror.
        - name: reader
          image: acme/reader:v1.2.3
          imagePullPolicy: Always
          command: [sh, -c, "cat /shared/greeting && touch /tmp/ready && exec sleep infinity"]
          readinessProbe:
            exec: {command: [cat, /tmp/ready]}
          volumeMounts: [{name: shared, mountPath: /shared}]
      volumes: [{name: shared, emptyDir: {}}]
