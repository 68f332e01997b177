#!/bin/bash
# Process 1 of an instance, in fresh namespaces: build a root that shares no writable file with the
# host, and boot it.
set -eu
disk=$1 volumes=$2 address=$3 gateway=$4 link=$5
root=$disk/root

ip link set lo up
ip link add eth0 type veth peer name "$link" netns /proc/1/ns/net
nsenter --net=/proc/1/ns/net ip link set "$link" master vpc up
ip address add "$address" dev eth0
ip link set eth0 up
ip route add default via "$gateway"

mkdir -p "$root"/{usr,etc,dev,proc,sys,run,tmp,root,volumes,var/{lib,log,tmp},opt/cni,old}
mount --bind "$root" "$root"
for folder in usr etc; do
    mkdir -p "$disk/$folder" "$disk/$folder.work"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$disk/$folder,workdir=$disk/$folder.work" \
        overlay "$root/$folder"
done
for folder in bin sbin lib lib64; do ln -sfn "usr/$folder" "$root/$folder"; done
ln -sfn /run "$root/var/run"
mount -t tmpfs tmpfs "$root/run"
mount --bind "$volumes" "$root/volumes"
mount --bind "$disk/log" "$root/var/log"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t proc proc "$root/proc"
cd "$root"
pivot_root . old
umount --lazy /old

# Leave the host's kernel alone: only this namespace's network settings can be written, and the
# kubelet gets private copies of those that it insists on.
for mounted in $(findmnt --list --noheadings --output TARGET --submounts /sys); do
    mount -o remount,bind,ro "$mounted"
done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/{overcommit_memory,panic_on_oom} kernel/panic{,_on_oops} \
    kernel/keys/root_max{keys,bytes}; do
    copy=/run/${setting//\//.}
    cat "/proc/sys/$setting" > "$copy"
    mount --bind "$copy" "/proc/sys/$setting"
done
mount --make-rshared /

# Not exec: the shell stays, to reap orphans.
python3 /usr/lib/boot-test/boot.py
exit
