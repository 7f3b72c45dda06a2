static int fall(int depth)
{
    if (!depth)
        throw 7;
    return fall(depth - 1) + 1;
}

int main()
{
    try {
        return fall(3);
    } catch (int status) {
        return status;
    }
}
