# One dispatcher that serves network clients at tcp://zjms:7401.
apiVersion: v1
kind: Service
metadata:
  name: zjms
spec:
  selector: {app: zjms}
  ports:
    - {name: clients, port: 7401}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zjms
spec:
  serviceName: zjms
  replicas: 1 # a second one would be another host, with queues and a key of its own
  selector:
    matchLabels: {app: zjms}
  template:
    metadata:
      labels: {app: zjms}
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7400
        runAsGroup: 7400
        fsGroup: 7400
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dispatcher
          image: zjms
          imagePullPolicy: IfNotPresent
          command: [zjms-dispatcher]
          env:
            - {name: ZJMS_CLIENT_LISTEN, value: 'tcp://*:7401'}
            - {name: ZJMS_CLIENT_ADVERTISE, value: 'tcp://zjms:7401'}
            - {name: ZJMS_MAX_MEMORY, value: 256MiB}
          ports:
            - {name: clients, containerPort: 7401}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/zjms}
          # An upgrade may take long to migrate a large store.
          startupProbe:
            exec: {command: [zjms-admin, status]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 1800
          livenessProbe:
            exec: {command: [zjms-admin, status]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
