/* Makes one system call that no shell tool makes. Exits 0 if it worked. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {AF_UNIX};
static socklen_t named(const char *name) {
    strcpy(address.sun_path, name);
    if (name[0] == '@') address.sun_path[0] = 0;
    return offsetof(struct sockaddr_un, sun_path) + strlen(name);
}

static long attempt(const char *what, const char *name) {
    struct sockaddr *to = (struct sockaddr *)&address;
    int pair[2];
    long block[32] = {0};
#define IS(word) !strcmp(what, word)
    if (IS("connect")) return connect(socket(AF_UNIX, SOCK_STREAM, 0), to, named(name));
    if (IS("serve")) {
        int server = socket(AF_UNIX, SOCK_STREAM, 0);
        return bind(server, to, named(name)) || listen(server, 1) ? -1 : attempt("connect", name);
    }
    if (IS("pair")) return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) ? -1 : write(pair[0], "x", 1);
    if (IS("pair-send"))
        return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ? -1 : sendto(pair[0], "x", 1, MSG_DONTWAIT, to, named(name));
    if (IS("truncate")) return truncate(name, 0);
    if (IS("open-truncating")) return open(name, O_RDONLY | O_TRUNC);
    if (IS("flags")) {
        int file = open(name, O_RDONLY);
        return ioctl(file, _IOR('f', 1, long), block) ? -1 : ioctl(file, _IOW('f', 2, long), block);
    }
    if (IS("trace")) return ptrace(PTRACE_SEIZE, atoi(name), 0, 0);
    if (IS("ring")) return syscall(425, 1, block);
    if (IS("segment")) {
        int id = shmget(IPC_PRIVATE, 1, 0600);
        return id < 0 ? -1 : shmctl(id, IPC_RMID, 0);
    }
    if (IS("look-at")) return shmctl(atoi(name), IPC_STAT, (void *)block);
    if (IS("queue")) return syscall(SYS_mq_open, name + 1, O_CREAT | O_RDWR, 0600, 0) < 0 ? -1 : syscall(SYS_mq_unlink, name + 1);
    if (IS("interfaces")) return getifaddrs((void *)block);
    if (IS("terminal")) {
        int master = posix_openpt(O_RDWR | O_NOCTTY);
        if (master < 0 || grantpt(master) || unlockpt(master)) return -1;
        return write(open(ptsname(master), O_RDWR | O_NOCTTY), "x", 1) < 0 ? -1 : read(master, block, 1);
    }
    if (IS("listen") || IS("stay")) {
        struct sockaddr_in at = {AF_INET, htons(IS("stay") ? atoi(name) : 0), {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof at;
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(server, (void *)&at, size) || listen(server, 1) || getsockname(server, (void *)&at, &size)) return -1;
        if (IS("listen")) return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&at, size);
        for (write(1, "up", 2);; close(pair[0])) write(pair[0] = accept(server, 0, 0), "inside", 6);
    }
#ifdef __x86_64__
    if (IS("32-bit")) {
        long result;
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "r8", "r9", "r10", "r11"); /* getpid */
        return result;
    }
#endif
    return -1;
}

int main(int count, char **words) {
    if (attempt(words[1], words[count - 1]) >= 0) return 0;
    perror(words[1]);
    return 1;
}
