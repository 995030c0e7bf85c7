"""A language model as a policy, with each shared prefix of its sequences computed once."""
