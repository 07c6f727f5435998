/* Becomes git.exe and ssh.exe under Wine, where it hands its work to Linux's own. See wine.py. */
#include <winsock2.h>
#include <stdlib.h>
#include <windows.h>

static SOCKET link;

static void send_word(const wchar_t *word) { send(link, (const char *)word, 2 * wcslen(word) + 2, 0); }

static DWORD WINAPI send_input(void *unused) {
    static char data[65536];
    DWORD size;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), data, sizeof data, &size, unused) && size)
        send(link, data, size, 0);
    return shutdown(link, SD_SEND);
}

int wmain(int count, wchar_t **words) {
    static char data[65536];
    wchar_t folder[4096];
    WSADATA started;
    struct sockaddr_in relay = {AF_INET, htons(atoi(getenv("RELAY_PORT")))};
    relay.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    WSAStartup(MAKEWORD(2, 2), &started);
    link = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(link, (struct sockaddr *)&relay, sizeof relay)) return 255;
    GetCurrentDirectoryW(4096, folder);
    send(link, (char *)&count, sizeof count, 0);
    send_word(_wgetenv(L"RELAY_TOKEN"));
    send_word(folder);
    for (int index = 0; index < count; index++) send_word(words[index]);
    CreateThread(NULL, 0, send_input, NULL, 0, NULL);
    struct { int stream, size; } head;
    while (recv(link, (char *)&head, sizeof head, MSG_WAITALL) == sizeof head) {
        DWORD written;
        if (!head.stream) ExitProcess(head.size);
        recv(link, data, head.size, MSG_WAITALL);
        WriteFile(GetStdHandle(head.stream == 1 ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE), data, head.size, &written, NULL);
    }
    return 255;
}
