# A run on a cluster of its own, which the Dask operator removes when the run ends. docs/clusters.md has the
# commands. Replace `image: seqgrid` with where you pushed it.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: seqgrid
spec:
  job:
    spec:
      restartPolicy: Never
      securityContext: &security
        runAsNonRoot: true
        fsGroup: 1000
      volumes: &volumes
        - name: work
          persistentVolumeClaim:
            claimName: seqgrid-work
        - name: keys
          secret:
            secretName: seqgrid-keys
            defaultMode: 288 # readable by owner and group
      containers:
        - name: run
          image: &image seqgrid
          command: [sh, -c]
          args:
            - |
              until python -c "import socket; socket.create_connection(('seqgrid-scheduler', 8786), 5)" 2>/dev/null
              do sleep 2; done
              exec seqgrid run experiment.toml --out run --scheduler tls://seqgrid-scheduler:8786
          volumeMounts: &mounts
            - name: work
              mountPath: /work
            - name: keys
              mountPath: /keys
              readOnly: true
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          securityContext: *security
          volumes: *volumes
          containers:
            - name: worker
              image: *image
              args:
                - dask
                - worker
                - tls://seqgrid-scheduler:8786
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=1
                - --memory-limit=4GiB
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              volumeMounts: *mounts
      scheduler:
        spec:
          securityContext: *security
          volumes: *volumes
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --protocol=tls, --port=8786, "--dashboard-address=127.0.0.1:8787"]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              readinessProbe:
                tcpSocket: {port: tcp-comm}
              volumeMounts: *mounts
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: seqgrid
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
