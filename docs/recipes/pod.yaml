apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  restartPolicy: Never # a restart would be on the same node
  containers:
    - name: trainer
      image: trainer # built from the Dockerfile beside this file
      # `args`, not `command`, which would replace the entrypoint that sources set_env.sh.
      args: ["npucheck", "exec", "--", "python3", "train.py"]
      env:
        - name: NPUCHECK_NPUS
          value: "2"
      resources:
        limits:
          huawei.com/Ascend910: 2 # `kubectl describe node` shows the name that your chips have
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: shm
          mountPath: /dev/shm
  volumes:
    - name: shm
      emptyDir:
        medium: Memory
