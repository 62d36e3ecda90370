# The daemon in a cluster, where it keeps results and deals cases to the pods of `run --kubernetes`. It needs no GPU.
# Name your own image below, and make its two Secrets first:
#
#   kubectl create secret generic gpu-testd-token --from-literal token="$(openssl rand -hex 32)"
#   kubectl create secret tls gpu-testd-tls --cert cert.pem --key key.pem
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpu-testd
spec:
  selector:
    app.kubernetes.io/name: gpu-testd
  ports:
    - name: https
      port: 7878
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gpu-testd
spec:
  serviceName: gpu-testd
  # The store is SQLite: one daemon, on a volume that is not NFS.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-testd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-testd
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gpu-testd
          image: gpu-testd
          command: [gpu-testd, serve, --listen=0.0.0.0:7878, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          env:
            - name: GPU_TESTD_DB
              value: /data/results.db
            - name: GPU_TESTD_TOKEN
              valueFrom:
                secretKeyRef: { name: gpu-testd-token, key: token }
          ports:
            - name: https
              containerPort: 7878
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: gpu-testd-tls }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 40Gi }
