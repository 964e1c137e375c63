apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: greenroom
spec:
  replicas: 2
  # A follower is never ready, so Kubernetes must not wait for that, either to start a pod or to replace one.
  podManagementPolicy: Parallel
  updateStrategy:
    type: OnDelete
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: greenroom
      containers:
        - name: greenroom
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: GREENROOM_CLUSTER__PUBLIC_URL
              value: http://$(POD).greenroom-pods:7878
            - name: GREENROOM_CLUSTER__STANDBY
              value: "true"
            - name: GREENROOM_CLUSTER__URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: GREENROOM_CLUSTER__TOKEN
              valueFrom:
                secretKeyRef: { name: greenroom, key: nats-token }
          startupProbe:
            httpGet: { path: /healthz, port: http }
          # This probe moves the Service to a new leader.
          readinessProbe:
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 1
