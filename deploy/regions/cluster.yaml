# What each world needs to join.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: each-world
spec:
  template:
    spec:
      containers:
        - name: greenroom
          env:
            - name: GREENROOM_CLUSTER__URL
              value: nats://nats:4222
            - name: GREENROOM_CLUSTER__TOKEN
              valueFrom:
                secretKeyRef: { name: greenroom, key: nats-token }
