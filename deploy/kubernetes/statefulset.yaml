apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: greenroom
spec:
  # A second replica would be a second world.
  replicas: 1
  serviceName: greenroom-pods
  selector:
    matchLabels:
      app.kubernetes.io/name: greenroom
  template:
    metadata:
      labels:
        app.kubernetes.io/name: greenroom
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A stop waits for its checkpoint.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: greenroom
          image: greenroom
          env:
            - name: GREENROOM_SERVER__ADMIN_TOKEN_FILE
              value: /secrets/admin-token
            - name: GREENROOM_LOG__FORMAT
              value: json
          ports:
            - name: http
              containerPort: 7878
          # A recovery may take up to an hour.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          # No limit on CPU, since throttling makes ticks overrun.
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: state
              mountPath: /var/lib/greenroom
            - name: secrets
              mountPath: /secrets
              readOnly: true
      volumes:
        - name: secrets
          secret:
            secretName: greenroom
            items:
              - key: admin-token
                path: admin-token
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
